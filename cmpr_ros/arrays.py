"""The array type of all signatures. Docstrings give shape, unit and frame."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
