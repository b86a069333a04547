sofrito_layer(analysis USES sf_database dep::gsl)
sofrito_ship(report report/page/page.css report/page/page.js)
