"""Opening a trained model of either form."""

import os

from fastlr.methods.model_file import open_model
from fastlr.methods.osc.model import OscModel
from fastlr.methods.osc_paper_model import OscPaperModel


def load_model(path: str | os.PathLike[str]) -> OscModel | OscPaperModel:
    """Open a model that ``train_osc(...).save(path)`` wrote. No code in the file is run.

    Use it as ``denoise(image, preset=model.preset, config=model.config)``.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or was written by a newer fastlr.
    """
    with open_model(path) as contents:
        form = OscPaperModel if contents.kind == OscPaperModel.kind else OscModel
        return form.read(contents)
