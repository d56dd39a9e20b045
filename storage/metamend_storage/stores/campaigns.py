from metamend_storage.sql import Store


class SqlCampaigns(Store): ...
