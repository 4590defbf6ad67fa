"""What is special to each agent program, in a file for each."""
