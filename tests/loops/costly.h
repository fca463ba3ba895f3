static double costly(double x) { for (int r = 0; r < 30; r++) x = sqrt(x * x + r); return x; }
