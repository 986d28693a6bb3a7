umnest_sample(transport main.cu)
