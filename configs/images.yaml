# A template for your own pictures. Put each class in a folder of its own, and name their parent:
#
#   pictures/cat/tom.jpg
#   pictures/not cat/rex.png
#
#   lr-torch train --config configs/images.yaml --data.path pictures
data:
  source: images
  path: pictures # relative to this file; as a flag, to the working folder
  # positive: cat # the class that the filter's red counts for; left out, the last in sorted order
  image_size: 64 # each picture is resized to 64 by 64
  colour: true
  test_fraction: 0.2
fit:
  solver: exact
  l2: cv # there are often more pixels than pictures, so the penalty matters
