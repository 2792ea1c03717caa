# A search for a narrow resonance. Histograms are found at {region}/{sample},
# and their variations at {region}/{sample}_{variation}.
file: search.root
regions: [SR, CR]

data: data
backgrounds: [drell_yan, top, diboson]
signal:
  path: signal_{mass}
  regions: SR
  points:
    mass: [600, 900, 1200, 1500, 1800, 2100, 2400, 2700]
  default: 1800

normalisations:
  top_norm: {samples: top}

lumi: {uncertainty: 1.7%, samples: [signal, drell_yan, diboson]}

systematics:
  signal_efficiency: {rate: 5%, samples: signal}
  drell_yan_theory: {rate: {up: 6%, down: -4%}, samples: drell_yan}
  diboson_theory: {rate: 20%, samples: diboson}
  top_extrapolation: {rate: 8%, samples: top, regions: SR}
  energy_scale: {shape: energy_scale}
  pdf: {shape: {up: other_pdf}, samples: drell_yan}

template_statistics: {samples: [drell_yan, top, diboson]}
