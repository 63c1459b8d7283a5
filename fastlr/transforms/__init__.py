"""Between an image's own values and the unit Gaussian noise that the methods expect."""
