"""What follows from a search: reruns, the study's document and the files to use."""
