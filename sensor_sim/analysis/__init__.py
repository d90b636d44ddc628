"""What is made from a bag: reports and videos."""
