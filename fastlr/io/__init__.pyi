from .image import Image as Image
from .image import read as read
from .image import write as write
from .picture import Step as Step
