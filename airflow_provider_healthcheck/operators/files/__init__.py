"""What land and the operators that read a delivery's files share."""
