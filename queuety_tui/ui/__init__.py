"""The Textual app. Each feature has a folder with its view, its screen and its commands."""
