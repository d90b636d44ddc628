"""What moves the robots: servos, drives, trajectories and scripts."""
