# Is a house expensive? The table is synthetic: 300 made-up houses, whose labels were drawn with
#   logit = -7 + 0.003 square_feet + 0.3 bedrooms + (0, 0.7 or 1.6 for renovated No, Partially or Yes)
data:
  path: synthetic_houses.csv
  target: expensive
