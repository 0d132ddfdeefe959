"""The pages, and the private routes through which the frontend gets HTML and packed outlines."""
