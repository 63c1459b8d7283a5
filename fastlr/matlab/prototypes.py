"""The adaptive median, WNNM and LRMC-BiGAMP, as their prototypes are called."""

from typing import Any

from numpy.typing import ArrayLike, NDArray

import fastlr
from fastlr.matlab.planes import as_stack, denoise_planes, from_stack
from fastlr.matlab.values import Struct, fields, naming, number, options, picture, plain, translated

_PAR = {
    "SearchWin": "search_radius",
    "delta": "feedback",
    "c": "weight",
    "Innerloop": "match_every",
    "ReWeiIter": "reweightings",
    "patsize": "patch",
    "patnum": "count",
    "Iter": "iterations",
    "lamada": "noise_factor",
    "step": "stride",
}
_LRMC = {
    "M": "patch",
    "Nk": "count",
    "wmax": "max_window",
    "Tmax": "max_passes",
    "beta": "damping",
    "epsilon": "epsilon",
    "MaxRank": "max_rank",
    "Stride": "stride",
    "Search": "search",
}


def adpmedian(g: ArrayLike, Smax: int) -> NDArray[Any]:
    """The adaptive median filter on each plane of `g`, with windows from 3 up to the odd `Smax`."""
    g = picture(g, "g", may_be_logical=True)
    with naming({"Smax": "max_window"}):
        filtered = fastlr.adaptive_median(as_stack(g), plain(Smax), channel_axis=-3)
    return from_stack(filtered, g.shape)


def ParSet(nSig: float) -> Struct:
    """WNNM's parameters for noise whose standard deviation is `nSig` on 0..255."""
    nSig = number(nSig, "nSig")
    config = fastlr.WnnmConfig().for_noise(nSig)
    return Struct(nSig=nSig, **{theirs: getattr(config, ours) for theirs, ours in _PAR.items()})


def WNNM_DeNoising(N_Img: ArrayLike, O_Img: ArrayLike | None, Par: Any) -> NDArray[Any]:
    """Weighted nuclear norm minimisation (Gu et al., 2014) on each plane.

    Parameters
    ----------
    N_Img : array_like
        The noisy image, in the units of ``Par.nSig``. The result has its size and class.
    O_Img : array_like or None
        Unused: the prototype only prints its progress against this clean image.
    Par : struct
        From `ParSet`. Every field is used as it stands.
    """
    known = ["nSig", *_PAR]
    Par = fields(Par, "Par", known)
    if absent := [name for name in known if Par.get(name) is None]:
        raise ValueError(f"Par lacks {', '.join(absent)}: start from Par = ParSet(nSig)")
    with naming(_PAR, "Par."):
        config = fastlr.WnnmConfig(**translated(Par, _PAR))
    image, sigma = picture(N_Img, "N_Img"), number(Par.nSig, "Par.nSig")
    return denoise_planes(image, sigma, method="wnnm", impulses=False, config=config)


def lrmc_bigamp(image: ArrayLike, sigma: float, *pairs: Any, **keywords: Any) -> NDArray[Any]:
    """LRMC-BiGAMP as published (Si, Sun and Cheng, Algorithm 1) on each plane.

    Parameters
    ----------
    image : array_like
        With Gaussian and salt-and-pepper noise. The result has its size and class.
    sigma : float
        Standard deviation of the Gaussian noise, in the image's units.
    *pairs, **keywords
        The paper's ``M`` (patch side), ``Nk`` (patches in a group), ``wint`` (only 3), ``wmax``,
        ``Tmax``, ``beta`` and ``epsilon``; and ``MaxRank``, ``Stride`` and ``Search``, which it
        leaves open. The defaults are those of `fastlr.BigampPaperConfig`.
    """
    given = options(pairs, keywords, [*_LRMC, "wint"])
    if number(given.get("wint", 3), "wint") != 3:
        raise ValueError(f"wint={given.wint} is not supported: windows start at 3")
    image, sigma = picture(image, "the image"), number(sigma, "sigma")
    with naming(_LRMC):
        config = fastlr.BigampPaperConfig(**translated(given, _LRMC))
        return denoise_planes(image, sigma, method="bigamp", preset="paper", config=config)
