"""Where theory meets numerics: measurements, the engine that judges them, and the reports."""
