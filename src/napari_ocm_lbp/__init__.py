"""Tell tissue apart by its texture."""
