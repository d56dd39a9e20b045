"""Short ways to write Block Kit and listeners in the sandbox's own tests."""


def plain(text):
    return {"type": "plain_text", "text": text}


def mrkdwn(text, **more):
    return {"type": "mrkdwn", "text": text, **more}


def section(text, **more):
    return {"type": "section", "text": mrkdwn(text), **more}


def button(label, **more):
    return {"type": "button", "text": plain(label), "action_id": label.lower(), **more}


def actions(*elements, **more):
    return {"type": "actions", "elements": list(elements), **more}


def option(text):
    return {"text": plain(text), "value": text.lower()}


def element(kind, *options, **more):
    listed = {"options": [option(text) for text in options]} if options else {}
    return {"type": kind, "action_id": "it", **listed, **more}


def field(label, inside=None, **more):
    inside = inside or element("plain_text_input")
    return {"type": "input", "block_id": label.lower(), "label": plain(label), "element": inside, **more}


def modal(*blocks, title="Form", **more):
    frame = {"type": "modal", "callback_id": "form", "title": plain(title), "submit": plain("Send")}
    return {**frame, "blocks": list(blocks), **more}


def home(*blocks):
    return {"type": "home", "blocks": list(blocks)}


def record(register, answer=None):
    """Register a listener that acknowledges with `answer`, and return the list of bodies it gets."""
    bodies = []

    @register
    async def listener(ack, body):
        bodies.append(body)
        await ack(**(answer or {}))

    return bodies
