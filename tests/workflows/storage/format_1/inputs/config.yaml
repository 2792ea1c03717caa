file: histograms.root
regions: [sr]
nominal: "{sample}"
data: data_obs
backgrounds:
  top: {path: top}
signal: {path: signal}
lumi: {uncertainty: 2%}
systematics:
  theory: {rate: 10%, samples: top}
template_statistics: {samples: [top]}
