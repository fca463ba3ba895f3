enum { N = 90000 };
static double all[2 * N + 1], sums[9];

static void shift(int n, double *to, const double *from)
{
    for (int i = 0; i < n; i++)
        to[i] = from[i] * 3 + 1;
}

int main(int argc, char **argv)
{
    double *volatile same = all + 1, *volatile other = all + N;
    for (int k = 1; k < 9; k++)
        sums[k] = sums[k - 1] + k;
    shift(N, same, all);
    return typo;
}
