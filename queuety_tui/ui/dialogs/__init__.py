"""The dialogs and full screens that features build on."""
