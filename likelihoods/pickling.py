"""Users' functions in pickles. `pickle` stores only a function's name, which a lambda does not have."""

import pickle
from typing import Any


class HoldsFunctions:
    """An object whose callable attributes are pickled by value, so that it can come back from a process pool."""

    def __getstate__(self) -> tuple[dict[str, Any], bytes]:
        import cloudpickle

        functions = {name: value for name, value in vars(self).items() if callable(value)}
        others = {name: value for name, value in vars(self).items() if name not in functions}
        return others, cloudpickle.dumps(functions)

    def __setstate__(self, state: tuple[dict[str, Any], bytes]) -> None:
        vars(self).update(state[0], **pickle.loads(state[1]))
