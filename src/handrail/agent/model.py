from typing import Protocol


class Model(Protocol): ...
