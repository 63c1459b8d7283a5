"""Small pictures and noise for the tests of the façade."""

import functools

import numpy as np
from scipy import ndimage
from skimage import data


def scene(height=64, width=64):
    """Ramps and edges with values 40..215."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    picture = 40 + 100 * x
    picture[(y > 0.2) & (y < 0.5) & (x > 0.15) & (x < 0.6)] = 215
    disc = np.hypot(y - 0.72, x - 0.65) < 0.2
    picture[disc] = (60 + 60 * y)[disc]
    return picture


@functools.cache
def _motorcycle():
    """A photograph that no shipped model is trained or fitted on."""
    return data.stereo_motorcycle()[0].astype(float)


def photo():
    return _motorcycle()[30:222, 330:522].mean(axis=-1).round()


def colour_photo():
    return _motorcycle()[90:218, 400:528].copy()


def noisy(clean, sigma, seed=0, blur=0.0):
    noise = np.random.default_rng(seed).standard_normal(np.shape(clean))
    if blur:
        noise = ndimage.gaussian_filter(noise, blur, axes=(0, 1))
        noise /= noise.std()
    return clean + sigma * noise


def salted(image, density, black=0, white=255, seed=1):
    """The image with salt and pepper, and where they fell."""
    draw = np.random.default_rng(seed).random(image.shape)
    result = image.copy()
    result[draw < density / 2], result[draw > 1 - density / 2] = black, white
    return result, (draw < density / 2) | (draw > 1 - density / 2)


def as_bytes(image):
    return np.clip(np.round(image), 0, 255).astype(np.uint8)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values, dtype=float))))


def decibels(result, clean):
    error = rms(result - clean)
    return 20 * np.log10(255 / error) if error else np.inf
