"""The askwhen command, a module per subcommand."""
