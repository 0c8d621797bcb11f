from .errors import InputError as InputError

__version__: str
from .inputs.coding import Coding as Coding
from .inputs.q_matrix import read_q_matrix as read_q_matrix
from .inputs.reader import read_responses as read_responses
from .inputs.responses import Responses as Responses
from .inputs.structure import read_structure as read_structure
