"""Configs for the public ROOT files among the reference data."""

import json

# Collie's own input: every variation is a pair of histograms of fractions.
COLLIE_MICROBOONE = """
file: FOLDER/CollieFiles/fv_CollieIOfile_darktrident_m0_r1.root
nominal: "{sample} Final Variable - 0"
variation: "{sample} systematic 0: {systematic}, {variation}"
interpolation: collie
template_statistics: ignored

regions: [microboone]
data: Data
signal: Signal Signal
backgrounds: [ext3, nu3, dirt3]

systematics:
  Flux: {fractions: &sides {up: Pos, down: Neg}, samples: signal}
  SigDect: {fractions: *sides, samples: signal}
  POT: {fractions: *sides}
  genie1: {fractions: *sides, samples: nu3}
  ppfx1: {fractions: *sides, samples: nu3}
  dectsys1: {fractions: *sides, samples: nu3}
  dirtnorm: {fractions: *sides, samples: dirt3}

parameters:
  dirtnorm: {floated: true}
"""

# One file for each mass, each with its own background and data.
COLLIE_HNL_HISTOGRAMS = """
file: FOLDER/e_like/HNL_e_{mass}_all_errors_*.root
nominal: "{sample}"

regions: [e_like]
data: Data
backgrounds: [Background]
signal:
  path: Signal
  points:
    mass: [150, 170, 190, 230, 270, 330, 390, 430, 450, 470, 490]
"""

CABINETRY_TUTORIAL = """
file: FOLDER/inputs/histograms.root
nominal: "{region}/{sample}/Nominal"
variation: "{region}/{sample}/{variation}"
poi: Signal_norm

regions: {Signal_region: SR}
data: Data
signal: Signal
backgrounds: [Background]
template_statistics: {samples: Background}

systematics:
  Luminosity: 5%
  Modeling: {shape: {up: Modeling_Up}, samples: Background}
  WeightBasedModeling:
    shape: {up: WeightBasedModeling_Up, down: WeightBasedModeling_Down}
    samples: Background
"""

CONFIGS = {
    "collie-microboone": COLLIE_MICROBOONE,
    "collie-hnl-histograms": COLLIE_HNL_HISTOGRAMS,
    "cabinetry-tutorial": CABINETRY_TUTORIAL,
}


def write_config(name, corpus, folder):
    """Write the config for ``corpus / name`` into `folder`, and return its path."""
    file_line, rest = CONFIGS[name].strip().split("\n", 1)
    file = file_line.removeprefix("file: ").replace("FOLDER", str((corpus / name).absolute()))
    path = folder / f"{name}.yaml"
    path.write_text(f"file: {json.dumps(file)}\n{rest}\n", encoding="utf-8")
    return path
