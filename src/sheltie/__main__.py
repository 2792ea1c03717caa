"""``python -m sheltie``."""

from sheltie.cli import main

if __name__ == "__main__":
    main()
