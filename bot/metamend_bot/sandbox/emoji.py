"""Slack's `:names:` for common emoji."""

import re
import unicodedata

NAME = r":(?P<emoji>[a-z0-9_+-]+):"

# Names that differ from Unicode's own. The others, such as :rocket:, are looked up there.
_ALIASES = dict(
    pair.split("=")
    for pair in """
    +1=👍 thumbsup=👍 -1=👎 thumbsdown=👎 white_check_mark=✅ heavy_check_mark=✔️ ballot_box_with_check=☑️
    x=❌ warning=⚠️ no_entry_sign=🚫 question=❓ grey_question=❔ exclamation=❗ information_source=ℹ️ tada=🎉
    wave=👋 clap=👏 pray=🙏 raised_hands=🙌 raising_hand=🙋 point_right=👉 muscle=💪 ok_hand=👌 smile=😄
    smiley=😃 blush=😊 wink=😉 joy=😂 heart=❤️ star=⭐ zap=⚡ bulb=💡 mag=🔍 mag_right=🔎 link=🔗 pencil=📝
    pencil2=✏️ writing_hand=✍️ label=🏷️ gear=⚙️ shield=🛡️ wastebasket=🗑️ book=📖 mega=📣 loudspeaker=📢
    dart=🎯 date=📅 calendar=📆 spiral_calendar_pad=🗓️ hourglass_flowing_sand=⏳ stopwatch=⏱️ zzz=💤
    no_bell=🔕 rotating_light=🚨 construction=🚧 checkered_flag=🏁 robot_face=🤖 sunny=☀️ coffee=☕ 100=💯
    arrow_right=➡️ arrow_left=⬅️ arrow_up=⬆️ arrow_down=⬇️ arrow_forward=▶️ arrow_backward=◀️ repeat=🔁
    arrow_right_hook=↪️ leftwards_arrow_with_hook=↩️ arrows_counterclockwise=🔄 twisted_rightwards_arrows=🔀
    double_vertical_bar=⏸️ red_circle=🔴 white_circle=⚪ black_circle=⚫ white_large_square=⬜ new=🆕
    black_large_square=⬛ card_index_dividers=🗂️ card_file_box=🗃️ file_cabinet=🗄️ email=✉️ unlock=🔓
    house=🏠 sports_medal=🏅 scales=⚖️ beach_with_umbrella=🏖️ crossed_swords=⚔️ boom=💥 shrug=🤷
    """.split()  # noqa: SIM905
)
_NAMES = {ord(glyph): f":{name}:" for name, glyph in reversed(_ALIASES.items()) if len(glyph) == 1}


def glyph(name: str) -> str | None:
    if name in _ALIASES:
        return _ALIASES[name]
    try:
        found = unicodedata.lookup(name.replace("_", " "))
    except KeyError:
        return None
    return found if unicodedata.category(found[0]) == "So" else None


def spell_out(text: str) -> str:
    """Replace emoji by their names, as Slack does in a message's text."""
    return text.translate(_NAMES)


def pictured(text: str) -> str:
    """Replace the names of emoji by the emoji."""
    return re.sub(NAME, lambda match: glyph(match["emoji"]) or match[0], text)
