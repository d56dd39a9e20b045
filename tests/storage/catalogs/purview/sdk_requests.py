"""Run in the oracle's own process: has Microsoft's SDK make the calls that standard input lists."""

import json
import sys

from azure.core.pipeline.policies import HeadersPolicy
from azure.purview.datamap import DataMapClient, models


def undeclared(model, sent):
    return sorted(set(sent) - {field._rest_name for field in model._attr_to_rest_field.values()})


job = json.load(sys.stdin)
signed_in = HeadersPolicy({"Authorization": f"Bearer {job['token']}"})
client = DataMapClient(job["url"], object(), authentication_policy=signed_in, use_env_settings=False)
strangers = []
for name, arguments, keywords in job["calls"]:
    group, operation = name.split(".")
    getattr(getattr(client, group), operation)(*arguments, **keywords)
    if name == "discovery.query":
        strangers += undeclared(type(models.QueryOptions()), arguments[0])
    if name == "entity.create_or_update":
        strangers += undeclared(type(models.AtlasEntity()), arguments[0]["entity"])
json.dump(strangers, sys.stdout)
