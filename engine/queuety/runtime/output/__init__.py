"""What steps print: capturing it for their frames, and keeping secrets off the terminal."""
