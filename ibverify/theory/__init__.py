"""What is claimed: statements as data, their exact meaning on intervals, and exact witnesses."""
