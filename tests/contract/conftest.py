from tests.contract.connected import connect, shop  # noqa: F401
