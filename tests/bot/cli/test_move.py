from tests.bot.cli.test_campaign import POLICY, metamend  # noqa: F401


def test_a_move_is_a_preview_until_it_is_confirmed_and_then_awaits_the_stewards(metamend, tmp_path):  # noqa: F811
    (tmp_path / "metamend.yml").write_text(POLICY + "domains: {web: {stewards: kim@example.com}}\n")
    line = "move shop.web.* web --as bob@example.com"
    assert "Move 2 assets to domain web?" in metamend(line)
    assert metamend("tasks --json") == []
    assert metamend(f"{line} --yes --json")["waiting"] == 2
    assert sorted(metamend("tasks --json")[0]["assignees"]) == ["kim@example.com", "sam@example.com"]
    assert "There is no domain “wab”" in metamend(line.replace(" web ", " wab "), status=1)
