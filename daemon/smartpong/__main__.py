"""`python -m smartpong` is the `smartpong` command."""

from smartpong.cli.main import main

if __name__ == "__main__":  # evaluation's helper processes import this module again
    main()
