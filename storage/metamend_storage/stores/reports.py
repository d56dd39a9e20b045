from metamend_storage.sql import Store


class SqlReports(Store): ...
