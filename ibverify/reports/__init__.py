"""A run as documents: an HTML page, notes, a LaTeX table and JUnit XML. The page is made from the run's JSON alone."""
