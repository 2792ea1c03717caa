# The test case of Burns and Fisher, with a 5% uncertainty on the background's rate.
file: burns_fisher.root
regions: SR

data: data
backgrounds: background
signal: {path: signal}

interpolation: collie
systematics:
  background_rate: {rate: 5%, samples: background}

# Collie either ignores the template statistics or smears its toys by them: "smeared".
template_statistics: {treatment: ignored, samples: background}
