from typing import Protocol


class Campaigns(Protocol): ...
