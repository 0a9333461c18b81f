"""One ε-SVR problem, solved to optimality.

With one signed coefficient per row, the dual problem is

    minimise  ½βᵀKβ - yᵀβ + ε‖β‖₁   subject to  Σβ = 0,  |βᵢ| ≤ boundᵢ = C·weightᵢ.

The residual r = y - Kβ is kept for every row. A row with bound 0 takes no part in the fit, and
its residual, less the intercept, is its held-out error. A row is *free* when 0 < |βᵢ| < boundᵢ.
"""
