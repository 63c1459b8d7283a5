"""The widget's form."""

from typing import Any

from qtpy import QtCore
from qtpy import QtWidgets as qt

from fastlr.napari.source import PREVIEW_VALUES, Settings


class Controls(qt.QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.layer, self.preset, self.joint_axis = (qt.QComboBox() for _ in range(3))
        self.layer.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.preset.addItems(list(PREVIEW_VALUES))
        self.strength, self.grain = _number(1.0, 10.0), _number(0.0, 1.0)
        self.previews = qt.QCheckBox("Preview the visible region")
        self.keeps_noise = qt.QCheckBox("Also add the removed noise")
        self.start, self.cancel = qt.QPushButton("Denoise layer"), qt.QPushButton("Cancel")
        self.progress, self.noise, self.status = qt.QProgressBar(), _text(), _text()
        self.strength.setToolTip("Multiplies the noise that was found. Above 1 smooths more.")
        self.grain.setToolTip("The share of the removed noise that is put back.")
        self.joint_axis.setToolTip("The axis whose neighbouring frames are denoised together.")

        form, buttons = qt.QFormLayout(self), qt.QHBoxLayout()
        form.addRow("Layer", self.layer)
        form.addRow("Preset", self.preset)
        form.addRow("Strength", self.strength)
        form.addRow("Grain", self.grain)
        form.addRow("Joint axis", self.joint_axis)
        buttons.addWidget(self.start)
        buttons.addWidget(self.cancel)
        for row in self.previews, self.keeps_noise, buttons, self.progress, self.noise, self.status:
            form.addRow(row)

    def settings(self) -> Settings:
        numbers = self.strength.value(), self.grain.value()
        return Settings(self.preset.currentText(), *numbers, self.joint_axis.currentData())


def offer(box: Any, choices: list[tuple[str, Any]]) -> None:
    """Give a combo box these (text, value) pairs, and keep its value if that is among them."""
    if choices == [(box.itemText(i), box.itemData(i)) for i in range(box.count())]:
        return
    values = [value for _, value in choices]
    index = values.index(box.currentData()) if box.count() and box.currentData() in values else 0
    box.clear()
    for text, value in choices:
        box.addItem(text, value)
    box.setCurrentIndex(index)


def _number(value: float, most: float) -> Any:
    box = qt.QDoubleSpinBox()
    box.setRange(0, most)
    box.setSingleStep(0.1)
    box.setValue(value)
    return box


def _text() -> Any:
    label = qt.QLabel()
    label.setWordWrap(True)
    label.setTextFormat(QtCore.Qt.PlainText)  # it quotes the names of layers and axes
    return label
