provider: {name: openfaas}
functions:
  where:
    image: example/where:1
    fprocess: printenv SANDBOX_NAME DB_URL
    environment:
      DB_URL: pg://us
      DB_URL@eu: pg://eu
      DB_URL@eu/berlin: pg://berlin
