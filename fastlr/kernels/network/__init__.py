"""A small convolutional network whose result changes sign with its input."""
