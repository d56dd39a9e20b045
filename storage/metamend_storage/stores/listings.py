from metamend_storage.sql import Store


class SqlListings(Store): ...
