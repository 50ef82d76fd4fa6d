"""`python -m reidlib` is the `reidlib` command."""

from reidlib.cli import main

if __name__ == "__main__":
    main()
