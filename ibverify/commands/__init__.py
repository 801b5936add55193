"""The commands: arguments in, results out. Heavy libraries load only when a command needs them."""
