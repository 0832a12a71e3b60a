train: images/train
val: images/val
names:
  0: boat
  1: tree
  2: house
  3: balloon
  4: sun
