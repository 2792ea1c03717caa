# A counting experiment over two masses. README.md gives its exact exclusion contour.
file: grid.root
regions: [SR]

data: data
backgrounds: [background]
signal:
  path: signal_{m1}_{m2}
  points:
    m1: [200, 300, 400, 500, 600, 700, 800, 900, 1000]
    m2: [0, 100, 200, 300, 400, 500, 600]

template_statistics: ignored
