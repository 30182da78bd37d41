from tests.support.feeds import SLOT, claims


def test_the_owner_and_the_runbook_are_on_the_card_the_page_and_in_rest(board):
    board.deploy(claims(owner="<b>Claims</b>", runbook="https://wiki.example/?a='1'&b"), claims(name="plain"))
    board.at("05:00", "11:00")
    for page in (board.page("cards/claims/arrival", slot=SLOT.isoformat()), board.page("feeds/claims")):
        assert "&lt;b&gt;Claims&lt;/b&gt;" in page
        assert 'href="https://wiki.example/?a=&#39;1&#39;&amp;b"' in page
    assert "Runbook" not in board.page("feeds/plain")
    listed = {feed["name"]: (feed["owner"], feed["runbook"]) for feed in board.get("feeds")["feeds"]}
    assert listed == {"claims": ("<b>Claims</b>", "https://wiki.example/?a='1'&b"), "plain": (None, None)}
    assert [feed["name"] for feed in board.get("feeds", q="<B>claims")["feeds"]] == ["claims"]
