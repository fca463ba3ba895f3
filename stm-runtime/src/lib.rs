//! A software transactional memory for C and C++ programs.
