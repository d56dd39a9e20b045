from typing import Protocol


class Reports(Protocol): ...
