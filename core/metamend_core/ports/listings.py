from typing import Protocol


class Listings(Protocol): ...
