"""What every other part of the app may use: printable text, the user's folders and saved runs."""
