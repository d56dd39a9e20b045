"""The Slack app. `features` say what happens, `views` what it looks like, and the rest carries it."""
