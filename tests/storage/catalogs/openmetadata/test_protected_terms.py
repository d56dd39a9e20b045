from tests.company import CAT, SAM


async def test_a_term_that_carries_a_protected_tag_needs_its_approver(open_site):
    site = await open_site(policy={"protected_tags": {"PersonalData": {"approvers": CAT.handle}}})
    company = site.company
    assets = await company.read(lambda cx: cx.db.assets.after(0, 100))
    plain = next(asset for asset in assets if asset.kind == "table" and "terms" not in asset.document)
    for term, asked in (("Business.Customer", [CAT.handle]), ("Business.Revenue", [])):
        task = await company.propose(SAM, plain.name, "terms", term)
        assert list(task.route.assignees) == asked
