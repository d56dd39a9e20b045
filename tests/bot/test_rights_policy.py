"""A mistake about rights names its place, and stops the start."""

import pytest

from metamend_bot.policy_file import PolicyFile
from metamend_bot.settings import SetupError

RULE = "approval_rules:\n  key tables:\n    approvers: a@b.co\n"
HR = "domains:\n  hr:\n    stewards: a@b.co\n"


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (RULE, "line 2: approval_rules.key tables: say what it applies to"),
        (RULE + "    tiers: [Gold]", "line 4: approval_rules.key tables.tiers: “Gold” is not a tier"),
        (RULE + "    fields: descripton", "line 4: approval_rules.key tables.fields: There is no field"),
        (RULE + "    domains: sails", "line 4: approval_rules.key tables.domains: there is no domain"),
        (RULE + "    tier: 1", "line 4: approval_rules.key tables.tier: there is no such setting"),
        (RULE + "    tiers: 1\n    require: both", "line 5: approval_rules.key tables.require"),
        (RULE + "    tiers: 1\n    require:", "line 5: approval_rules.key tables.require: this is empty"),
        (RULE + "    fields: tier\n    tags: PII", "line 5: .* Use “tagged”"),
        ("approval_rules:\n  x: {tiers: 1, approvers: []}", "line 2: approval_rules.x.approvers"),
        (HR + "    restricted:", "line 4: domains.hr.restricted: this is empty"),
        (HR + "    restricted: ture", "line 4: domains.hr.restricted"),
        (HR + "    members: a@b.co", "line 4: domains.hr.members: only a restricted domain"),
        ("domains:\n  hr: {restricted: true}", "line 2: domains.hr: a restricted domain needs stewards"),
        (HR + "    assets: hr.*\n  web: {assets: HR.*}", "line 5: domains.web.assets: domain hr has"),
        ("default_owners:\n  shop.*:", "line 2: default_owners.shop.*"),
    ],
)
def test_it_is_named(tmp_path, content, advice):
    (path := tmp_path / "metamend.yml").write_text(content)
    with pytest.raises(SetupError, match=advice):
        PolicyFile(path)
